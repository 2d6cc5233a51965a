from apasi.cli import main

main()
