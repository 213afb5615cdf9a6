from slurmbed.cli import main

main()
