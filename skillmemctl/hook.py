"""An agent's hook: `python -S -I hook.py AGENT EVENT`. Forwards bytes and prints the reply.

It is compiled and run on every prompt, so it stays short and imports only what is built in.
`setup` copies it to bin/ in the data folder, next to which the socket lies.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

try:
    # The deadline covers every wait: for input, for the daemon, and for whoever reads us.
    _signal.signal(_signal.SIGALRM, lambda *_: posix._exit(0))
    _signal.setitimer(0, 1.9 if "start" in sys.argv[2].lower() else 0.45)
    call = [b"\0", " ".join(sys.argv[1:]).encode(), b"\n"]
    while data := posix.read(0, 1 << 20):
        call.append(data)
    # A socket's path is limited to 103 bytes; a relative one fits whatever the home is.
    posix.chdir(sys.argv[0].rpartition("/")[0] + "/..")
    daemon = _socket.socket(_socket.AF_UNIX)
    if daemon.connect_ex("daemon.sock"):
        # The last briefing. For most events there is no such file.
        saved = "briefings/" if posix.access("bin/installed", 0) else "briefings/removed-"
        answer = posix.open(saved + "-".join(sys.argv[1:3]), 0)
    else:
        daemon.sendall(b"".join(call))
        daemon.shutdown(1)
        answer = daemon.fileno()
    reply = b""
    while data := posix.read(answer, 1 << 16):
        reply += data
    while reply:
        reply = reply[posix.write(1, reply) :]
finally:
    # Any other status blocks the user's prompt. This also skips the interpreter's tidying up.
    posix._exit(0)
