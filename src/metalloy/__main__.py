from metalloy.cli.main import main

main()
