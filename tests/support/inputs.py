"""Small binary files for tests."""

import base64
import io
import zipfile
from xml.sax.saxutils import escape

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_RELATED = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006/relationships"


def workbook(**sheets):
    """An Excel file, of each sheet's rows."""

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c t="{"b" if isinstance(value, bool) else "n"}"><v>{value + 0}</v></c>'

    def related(*targets):
        rows = (
            f'<Relationship Id="{i}" Type="{_RELATED}/{k}" Target="{t}"/>' for i, k, t in targets
        )
        return f'<Relationships xmlns="{_PACKAGE}">{"".join(rows)}</Relationships>'

    listed = "".join(f'<sheet name="{name}" sheetId="1" r:id="{name}"/>' for name in sheets)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("_rels/.rels", related(("a", "officeDocument", "xl/workbook.xml")))
        book = (
            f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATED}"><sheets>{listed}</sheets></workbook>'
        )
        archive.writestr("xl/workbook.xml", book)
        targets = ((name, "worksheet", f"worksheets/{name}.xml") for name in sheets)
        archive.writestr("xl/_rels/workbook.xml.rels", related(*targets))
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            sheet = f'<worksheet xmlns="{_MAIN}"><sheetData>{data}</sheetData></worksheet>'
            archive.writestr(f"xl/worksheets/{name}.xml", sheet)
    return content.getvalue()
