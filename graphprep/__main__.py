from graphprep.cli.app import main

main()
