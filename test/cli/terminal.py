"""Runs a command on a real pseudo-terminal, which this process's own pipes lead to."""
import os
import pty
import sys

sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))
