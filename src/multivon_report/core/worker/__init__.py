"""Runs one side's suite under the user's interpreter.

This package imports only the standard library, the engine and the engine's HTTP library, and it
imports itself relatively: `start.py` loads it without putting our installation on the path.
`protocol.py` has the messages that it exchanges with the command.
"""
