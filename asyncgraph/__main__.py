from asyncgraph.cli import main

main()
