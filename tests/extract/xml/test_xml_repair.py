import pytest
from lxml import etree

from chaser_trio import Selector
from chaser_trio.extract.xml.repair import repair_xml


@pytest.mark.parametrize(
    ("faulty", "repaired"),
    [
        ("<a>x & y&nbsp;&copy=1&amp;\x01</a>", "<a>x &amp; y\xa0&amp;copy=1&amp;</a>"),
        ("<a><b>1<c>2</c></a>", "<a><b>1</b><c>2</c></a>"),
        ("<a><b><c/><b><c/></b></a>", "<a><b><c></c></b><b><c></c></b></a>"),
        ("<a><b><b>1</b></B>&</a>", "<a><b><b>1</b></b>&amp;</a>"),
        ("<a><b href=x><c/></a>", '<a><b href="x"></b><c></c></a>'),
        ("<br><b>Warning</b><?xml version='1.0'?><a><b/></a>junk", "<a><b></b></a>"),
        ("<a><b/></a><b>1</b>", "<a><b></b><b>1</b></a>"),
        ("", "<empty></empty>"),
    ],
)
def test_a_fault_is_mended_in_place(faulty, repaired):
    assert repair_xml(faulty) == repaired


def test_a_deep_document_keeps_its_elements():
    root = etree.fromstring(repair_xml("<a>" * 1000 + "</a>" * 999 + "<b/></a>"))
    assert (len(root.xpath("//a")), len(root.xpath("/a/b"))) == (1000, 1)


@pytest.mark.parametrize("fault", ["", "&"])
def test_prefixes_declared_anywhere_work_in_queries(fault):
    selector = Selector(f"<a>{fault}<i/><i><m:t xmlns:m='urn:m'>1</m:t></i></a>", type="xml")
    assert selector.xpath("//m:t/text()").getall() == selector.css("m|t::text").getall() == ["1"]
    assert [item.xpath("m:t/text()").get() for item in selector.css("i")] == [None, "1"]


def test_a_prefix_that_is_never_declared_works_too():
    assert Selector("<a><m:t>1&amp;2</m:t></a>", type="xml").xpath("m:t/text()").get() == "1&2"


def test_the_entities_of_a_doctype_are_text():
    text = '<!DOCTYPE a SYSTEM "a.dtd" [<!ENTITY e "x">]><a b="&eacute;">&e;&eacute;</a>'
    assert Selector(text, type="xml").css("a::attr(b), a::text").getall() == ["é", "xé"]


@pytest.mark.parametrize("declaration", ["xmlns:m", "xmlns:m=''", "xmlns:m='a}b'"])
def test_a_spoilt_declaration_leaves_names_that_can_be_used(declaration):
    selector = Selector(f"<a {declaration}><m:t m:b='1'/></a>", type="xml")
    selector.remove_namespaces()
    assert selector.css("t::attr(b)").get() == "1"
