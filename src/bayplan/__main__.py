from bayplan.cli.process import main

main()
