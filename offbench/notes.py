"""The level of a log line that a command shows without --verbose."""

import logging

NOTICE = (logging.INFO + logging.WARNING) // 2
"""Nothing is amiss, but the user may need to act: on a guess that was made, on a wait, or on skipped work."""
