from judge._cli import main

main()
