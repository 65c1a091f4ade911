from skillmemd.app import main

main()
