from metrics_agent.cli.main import main

main()
