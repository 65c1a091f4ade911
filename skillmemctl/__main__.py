from skillmemctl.entry import main

main()
