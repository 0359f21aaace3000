"""The largest input that trimtab accepts. `docs/files.md` lists these for users."""

from trimtab.files.errors import InputError

TABLE_BYTES = 8 * 2**30
WORKBOOK_BYTES = 2**30  # once unpacked, since a workbook is read whole
WORKBOOK_MEMORY, WORKBOOK_MEMORY_PER_BYTE = 300 * 2**20, 100  # to read one, and more for each byte of its file
EXPANSION = 40  # how many times its own size an archive or a workbook may unpack to
ALWAYS_UNPACKED_BYTES = 2**27
ARCHIVED_FILES = 10_000
SETTINGS_BYTES = 2**20
COLUMNS = 5_000
EXPRESSION_LENGTH = 20_000
EXPRESSION_DEPTH = 200
LOG_CELLS = 500_000_000  # rows at the spec's period, times the columns in use
FLIGHTS = 50_000
MATRIX_FLIGHTS = 3_000  # with a separation for every pair, as in the OR-Library format
RUNWAYS = 32
STATES = 1_000
VARIABLES = 200
REQUEST_BYTES = 2**20
REQUEST_CELLS = 200_000
MODEL_BYTES = 2**26  # as sent to a running service


def check_limit(place: object, what: str, found: int, limit: int, remedy: str) -> None:
    if found > limit:
        raise InputError(f"{place}: {found:,} {what} is past the limit of {limit:,}. {remedy}")
