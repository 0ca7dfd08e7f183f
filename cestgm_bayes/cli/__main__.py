from cestgm_bayes.cli import main

main()
