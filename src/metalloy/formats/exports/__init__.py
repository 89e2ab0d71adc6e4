"""Result tables in the layouts that other tools read."""
