from skillmemctl.cli import main

main()
