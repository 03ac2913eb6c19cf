from orchestrata.cli.main import main

main()
