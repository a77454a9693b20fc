from atss.cli import main

main()
