from bidproof_cli.main import main

main()
