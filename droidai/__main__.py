from droidai.cli import main

main()
