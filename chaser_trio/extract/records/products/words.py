"""What shops call things, in their class names and in the words of the larger languages.

Each pattern is for text in lower case. Class names have their words set apart by spaces.
"""

import re


def _any(words: str, end: str = "") -> re.Pattern[str]:
    """Alternatives with white space between them, and `_` for a space. Each starts a word."""
    choices = "|".join(word.replace("_", " ") for word in words.split())
    return re.compile(rf"(?<![a-zà-žа-я])(?:{choices}){end}")


_WHOLE = "(?![a-zà-žа-я])"

# Class names
PRICE_CLASS = re.compile(r"price|preis|prix|precio|prezzo|pre[cç]o|prijs|\bpris|cena|fiyat|money")
CURRENT_CLASS = _any("sale special final current now actual offer our new promo deal pay", _WHOLE)
FORMER_CLASS = _any(
    """old oldprice was wasprice strike strikethrough striked struck crossed line_through compare
    rrp msrp uvp listprice list_price previous before former barre tachado""",
    _WHOLE,
)
REGULAR_CLASS = _any("regular original normal standard retail base", _WHOLE)
SIDE_AMOUNT_CLASS = _any(
    """shipping delivery saving savings save saved unit_price price_unit per_unit ppu installments?
    instalments? monthly financ\\w+ klarna afterpay affirm cuotas? parcel\\w+ coupon warranty
    subtotal points""",
    _WHOLE,
)
ELSEWHERE_CLASS = _any(
    """related recommend\\w* upsells? up_sells? cross_?sell\\w* similar also recently sims sponsored
    mini_?cart cart_drawer accessories complementary suggest\\w* mega_?menu facets?
    filters?""",
    _WHOLE,
)
HIDDEN_CLASS = re.compile(r"(?:^|\s)(?:hidden|hide|d-none|aok-hidden)(?:\s|$)")
BUY_CLASS = re.compile(r"add ?(?:to ?)?(?:cart|basket|bag)|\bbuy\b|\bcart (?:add|button|btn)")
SHOWN_AGAIN_CLASS = re.compile(r"(?:sm|md|lg|xl)[:-](?:block|flex|grid|inline|table)")

# Words before an amount
FORMER = _any(
    """was rrp msrp uvp list_price compare_at previously originally statt bisher vorher antes avant
    au_lieu prix_conseillé listino adviesprijs старая_цена 原价 定価 unverb""",
    _WHOLE,
)
REGULAR = _any("regular reg normal\\w* original retail", _WHOLE)
CURRENT = _any("now sale our_price jetzt nur ahora oferta maintenant", _WHOLE)
SIDE_AMOUNT_BEFORE = re.compile(
    _any("""
        save saving shipping delivery postage over above under spend orders? payments? instal+ments?
        as_low_as.*mo unit_price deposit fee coupon voucher worth value subtotal versand\\w* sparen
        ersparnis grundpreis livraison économi\\w+ dont env[ií]o ahorr\\w+ cuotas? spedizione
        risparmi\\w* frete verzend\\w+ dostawa doprava доставка экономия скидка 送料 运费
    """).pattern
    + r"s?\b[^\d.!|]{0,16}\Z|\d ?x(?: de)? ?\Z|\+ ?\Z|\A(?:tax|vat):? ?\Z"
)
# Words after an amount
SIDE_AMOUNT_AFTER = re.compile(
    r"[ *)]*(?:(?:/|per |pro |par |por |je |al |a |за ) ?\d*[.,]?\d* ?"
    r"(?:mo|mth|month|monat|mois|mes|mês|mese|мес|week|wk|kg|kilo|g|gr|l|litre|liter|ml|oz|ounce|lb"
    r"|fl|count|кг|л)\b"
    r"|(?:off|shipping|delivery|postage|monthly|mtl|versand|de livraison|de env[ií]o|rabatt"
    r"|cashback|or more|credit|discount)\b(?! (?:calc|incl|not|free)))"
)
WITHOUT_TAX = _any(
    """ex\\.?_?vat exc?l\\w*\\.?_(?:vat|tax|btw) ht netto
    bez_dph brez_ddv bez_vat zzgl\\.?_mwst sin_iva""",
    _WHOLE,
)

# Whole short texts
BUY = _any("""
    add_to_(?:my_|shopping_)?(?:cart|basket|bag|trolley|order) add_to_your_ buy_(?:it_)?now buy$
    pre-?order order_now in_den_(?:warenkorb|einkaufswagen) jetzt_kaufen ajouter_au_panier acheter
    añadir_a agregar_al comprar aggiungi_al acquista adicionar_ao in_winkel do_koszyka do_košík
    kosárba sepete_ekle lägg_i læg_i legg_i lisää_ostos adaugă_în в_корзину купить купити カートに
    加入购物车 加入購物車 장바구니 أضف_إلى
""")
OUT_OF_STOCK = _any("""
    out_of_stock sold_out unavailable not_available no_longer_available discontinued not_in_stock
    nicht_(?:mehr_)?(?:verfügbar|lieferbar|auf_lager|vorrätig) ausverkauft rupture épuisé
    indisponible non_disponi agotado sin_stock no_disponible esaurito esgotado indisponível
    uitverkocht niet_(?:op_voorraad|leverbaar) niedostępny vyprodáno slutsåld udsolgt utsolgt
    tükendi нет_в_наличии немає_в_наявності 在庫切れ 売り切れ 缺货 품절 غير_متوفر
""")
IN_STOCK = _any("""
    in_stock available$ \\d+_available auf_lager lieferbar vorrätig verfügbar$ en_stock disponible$
    disponibile$ disponibilità_immediata em_estoque op_voorraad dostępny sklad[eo]m na_sklade
    i_lager på_lager stokta в_наличии в_наявності 在庫あり 有货 متوفر
""")

# Labels
SKU = _any(
    """sku asin style(?=:) (?:item|product|article|art|stock|catalog(?:ue)?|part|style)\\.?[_-]?
    """.strip()
    + """(?:number|no|nr|code|id|\\#) artikel-?(?:nummer|nr) bestell-?(?:nummer|nr) r[eé]f
    r[eé]f[eé]rence referencia c[oó]digo(?:_de[lo]?_produc?to)? c[oó]d codice(?:_articolo)? code
    code_produit k[oó]d(?:_produktu|_tovaru|_zboží)? kods šifra varenummer cikkszám ürün_kodu
    артикул код(?:_товара)? 商品番号 品番 商品编号""",
    _WHOLE,
)
GTIN = _any("gtin(?:-?1[234])? ean(?:-?13|_code|_kód)? upc isbn(?:-?13)? barcode штрихкод", _WHOLE)
BRAND = _any(
    """brand brand_name manufacturer marke hersteller marque marca merk marka producent výrobc[ae]
    značka бренд производитель ブランド 品牌""",
    _WHOLE,
)
