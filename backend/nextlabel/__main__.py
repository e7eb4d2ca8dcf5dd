from nextlabel.cli import main

main()
