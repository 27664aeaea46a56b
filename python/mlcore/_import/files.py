"""Recognising and reading a file that LightGBM or XGBoost saved."""

import os
import re
from pathlib import Path

from mlcore._import import lightgbm, ubjson, xgboost
from mlcore._import.errors import UnsupportedModelError
from mlcore._model import file
from mlcore._model.limits import MAX_TEXT_BYTES, parse_json, truncate_cause
from mlcore._model.model import Model

# The start of a file tells its format, so any other file is refused without being read.
HEAD_BYTES = 1 << 10
TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
LIGHTGBM_START = TEXT_START + rb"tree[\r\n]"
JSON_START = TEXT_START + rb'\{\s*"(?:learner|version)"'
UBJSON_START = rb"\{[iUIlL]\0*\x07(?:learner|version)"
OTHER_FORMATS = {
    rb'CBM1|\{\s*"(?:ctr_data|features_info)"': "a CatBoost model, which is not supported",
    rb'\{\s*"name":\s*"tree"': "LightGBM's dump_model: use the file from save_model",
    rb"binf": "in XGBoost's old binary format: load it there, and save it as JSON",
    rb"\x80": "a pickle, which can run code: load it yourself, and import the object",
    file.MAGIC: "an mlcore model already: use mlcore.load",
    rb"": "not an mlcore model file, LightGBM text, or XGBoost JSON or UBJSON",
}


def import_file(path: Path, missing: float | None = None) -> Model:
    with path.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
        if not any(re.match(start, head) for start in (LIGHTGBM_START, JSON_START, UBJSON_START)):
            name = next(name for start, name in OTHER_FORMATS.items() if re.match(start, head))
            raise UnsupportedModelError(f"{path} is {name}")
        if (size := os.fstat(stream.fileno()).st_size) >= MAX_TEXT_BYTES:
            raise UnsupportedModelError(
                f"{path} has {size:,} bytes, but a file to import must have fewer than "
                f"{MAX_TEXT_BYTES:,}. Load it with its own library, and import the object"
            )
        content = head + stream.read()
    try:
        if re.match(LIGHTGBM_START, head):
            return lightgbm.from_text(content.decode("utf-8-sig"))
        parse = parse_json if re.match(JSON_START, head) else ubjson.loads
        return xgboost.from_document(parse(content), missing)
    except UnsupportedModelError as error:
        raise UnsupportedModelError(f"Cannot import {path}: {truncate_cause(error)}") from None
    except file.MALFORMED as error:
        raise file.damaged(path, error) from None
