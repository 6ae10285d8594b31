"""The marks that begin a line of status, in every command."""

OK = "[OK]"
WARNING = "[!!]"
ERROR = "[XX]"
SKIPPED = "[--]"
NOTE = "[ii]"
BY_LEVEL = {"ok": OK, "warning": WARNING, "error": ERROR, "skipped": SKIPPED, "note": NOTE}
