"""The reports of IU X-ray in Open-i's XML, extracted or in their archive."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from wetread.datasets.example import ManualCode
from wetread.datasets.readers.archives import read_archive_members
from wetread.datasets.readers.chest.mesh_codes import parse_code
from wetread.datasets.readers.table_search import iter_matches_by_depth
from wetread.errors import InputError

XML_PATTERN = "[0-9]*.xml"
ARCHIVE_NAME = "NLMCXR_reports.tgz"


class OpenIReport(NamedTuple):
    """A report of IU X-ray. `tags` are the headings of its manual `codes`."""

    uid: str
    findings: str
    impression: str = ""
    tags: tuple[str, ...] = ()
    codes: tuple[ManualCode, ...] = ()
    image_names: tuple[str, ...] = ()


def read_reports(directory: Path) -> list[OpenIReport]:
    """Return the XML reports under `directory` in numerical order, or none if it has no XML.

    Raises:
        InputError: If a file is not an Open-i report, or the archive is damaged.
    """
    reports = (_parse_report(source, xml) for source, xml in _iter_xml_files(directory))
    reports_by_uid = {report.uid: report for report in reports}
    return sorted(reports_by_uid.values(), key=lambda report: (len(report.uid), report.uid))


def _iter_xml_files(directory: Path) -> Iterator[tuple[Path, bytes]]:
    if paths := next(filter(None, iter_matches_by_depth(directory, (XML_PATTERN,))), None):
        yield from ((path, path.read_bytes()) for path in paths)
    elif archives := next(filter(None, iter_matches_by_depth(directory, (ARCHIVE_NAME,))), None):
        yield from ((archives[0] / name, xml) for name, xml in read_archive_members(archives[0], ".xml"))


def _parse_report(source: Path, xml: bytes) -> OpenIReport:
    try:
        root = ElementTree.fromstring(xml)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(source, f"is not XML ({error})") from None
    uid_element = root.find("uId[@id]")
    if uid_element is None:
        raise InputError(source, "is not an Open-i report: it has no uId")
    sections = {element.get("Label"): (element.text or "").strip() for element in root.iter("AbstractText")}
    code_texts = ((element.text or "").strip() for element in root.iterfind("MeSH/major"))
    codes = tuple(parse_code(text) for text in dict.fromkeys(code_texts) if text)
    return OpenIReport(
        uid=uid_element.attrib["id"].removeprefix("CXR"),
        findings=sections.get("FINDINGS", ""),
        impression=sections.get("IMPRESSION", ""),
        tags=tuple(dict.fromkeys(code.heading for code in codes if code.heading)),
        codes=codes,
        image_names=tuple(element.attrib["id"] for element in root.iterfind("parentImage[@id]")),
    )
