from lrexp.cli.main import main

main()
