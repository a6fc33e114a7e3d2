from wheeler.cli import main

main()
