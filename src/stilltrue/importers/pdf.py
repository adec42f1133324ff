"""The text layer of a PDF, by page."""

import logging
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import IO

from stilltrue.errors import InputError
from stilltrue.importers.files import File, check_size
from stilltrue.importers.text import MAX_TEXT, Block

MAX_PDF = 100 * 2**20
MAX_PAGES = 5_000
MAX_STREAM = 8 * 2**20
MAX_CONTENT = 128 * 2**20

# Beside its own errors, pypdf lets these out of a damaged file.
_DAMAGE = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)


def blocks(file: File, stream: IO[bytes]) -> list[Block]:
    check_size(file.size, MAX_PDF, file.name)
    from pypdf import apply_configuration, errors

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings quote the file
    filters = ("zlib", "lzw", "run_length", "brotli", "array_based_stream")
    limits = {f"{name}_maximum_output_length": MAX_STREAM for name in filters}
    try:
        with apply_configuration(None, jbig2dec_binary=None, **limits):
            return list(_blocks(file, stream))
    except InputError:
        raise
    except errors.FileNotDecryptedError:
        fault = "is password-protected; save a copy without the password"
    except errors.DependencyError:
        fault = "is encrypted or compressed in a way that is not supported; print it to a new PDF"
    except errors.LimitReachedError:
        fault = f"is damaged, or expands past the limit of {MAX_STREAM // 2**20} MiB for a page"
    except (errors.PyPdfError, *_DAMAGE):
        fault = "is damaged or is not a PDF"
    raise InputError(f"{file.name} {fault}")


def _blocks(file: File, stream: IO[bytes]) -> Iterator[Block]:
    from pypdf import PdfReader

    pages = PdfReader(BytesIO(stream.read())).pages
    if len(pages) > MAX_PAGES:
        raise InputError(f"{file.name} is longer than the limit of {MAX_PAGES:,} pages")
    content = characters = 0
    # Measured before any is parsed, because many pages can share one large stream.
    for page in pages:
        if (drawing := page.get_contents()) is not None:
            content += len(drawing.get_data())
        check_size(content, MAX_CONTENT, f"the page content of {file.name}")
    for number, page in enumerate(pages, 1):
        text = page.extract_text()
        characters += len(text)
        check_size(characters, MAX_TEXT, f"the text of {file.name}")
        yield from (Block(line, page=number) for line in text.splitlines())
