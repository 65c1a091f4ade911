"""Where `skillmemctl` starts. Each agent session runs `mcp`, which is spared loading the rest."""

import sys


def main() -> None:
    match sys.argv[1:]:
        case ["mcp"]:
            agent = "unknown"
        case ["mcp", "--agent", agent]:
            pass
        case _:
            from skillmemctl import cli

            return cli.main()
    from skillmemctl.mcp_relay import relay

    relay(agent)
