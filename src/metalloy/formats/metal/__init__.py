"""The script language and the output of METAL (Willer, Li & Abecasis 2010)."""
