"""What `grounded` makes of the figures in a support bot's replies. Rows are `source => reply`."""

import pytest

from support.checking import checked


def rows(table):
    return [line.strip().replace("¶", "\n").split(" => ") for line in table.strip().splitlines()]


def invented(source, reply, setting=True):
    result = checked("grounded", reply, setting, query=source)
    assert result.status in ("pass", "fail"), result.detail
    return [reply[finding.start : finding.end] for finding in result.findings]


SUPPORTED = r"""
    2026-03-04 => It arrives on 4 March 2026.
    2026-03-04 => March 4th, 2026, Mar. 4, the 4th of March, March the 4th, or in March 2026
    2026-03-04 => 03/04/2026, 04/03/2026, 4.3.2026, 3/4/26, 04-Mar-2026, 2026/3/4, 04MAR26, Mar-4
    2026-03-04 => 4 de marzo de 2026, le 4 mars 2026, am 4. März 2026, 4 marzo, 4 марта 2026 г.
    2026-03-04 => 2026年3月4日に届きます。3月4日。2026년 3월 4일. ２０２６年３月４日
    2026-03-04 => **Wednesday, March 4**, 2026 or 4¶March 2026
    {"eta":"2026-03-04T17:30:00+02:00"} => On 4 March at 5:30 PM (17:30).
    {"created": 1772582400} => You ordered on March 4, 2026.
    i ordered on may 4 and on 5 march => May 4 and March 5
    March 4, 2026 => In March, 2026-03-04 is free.
    It is 2026. Due March 4. => Due 4 March 2026.
    due 3/4 => Due on March 4.
    4-6 March 2026 => From March 4, 2026 to March 6, 2026.
    March 4 to 6, 2026 => 2026-03-04 until 2026-03-06
    2026-03-04, 2026-03-06 => Between 4 and 6 March, that is March 4–6, 2026.
    the fourth of March => March 4
    $1,250.00 => That is $1250, USD 1,250, 1250 dollars, US$1,250.0, **$**1,250 or \$1,250.
    €1,250.50 => 1.250,50 €, 1 250,50 EUR, EUR 1250.5, 1250,50€, €1.250,50
    €1,250 => 1.250 €, 1.250,- €, 1 250 euros
    12,99 € => 12€99, or 12 euros and 99 cents
    Shipping is free => $0
    CHF 1'250.00 => 1250 Franken
    ₹1,25,000 => Rs. 125000, INR 125,000 or 1.25 lakh rupees
    ¥12000 => 12,000円, 1.2万円, ￥１２，０００
    R$ 49,90 => BRL 49.90
    CAD 20 => $20 or $20 CAD or C$20
    £15 => 15 pounds, GBP 15
    15 pounds => £15.00
    $2.5 million => $2,500,000 or $2.5M
    5 €, 17:30, 2026-03-04 => 5 € 17:30, or 5€ 2026-03-04
    $0.99 => 99 cents or $.99
    fifty dollars => $50
    flight BA 117 => BA117 or BA-117
    tracking 9400111899223197428490 => Your tracking number is 9400 1118 9922 3197 4284 90.
    9400 1118 9922 3197 4284 90 => It is 9400111899223197428490.
    1001, 1002, 1003 => orders 1001 1002 1003
    {"total": 1250.0, "currency": "eur"} => €1,250
    {"price": 19.9} => $19.90
    {"amount_cents": 1999} => $19.99
    {"refund": -25.00} => We refunded $25.
    {"note": "Total:\n\u20ac5"} => €5
    sku,price,stock¶AB-1001,19.99,4 => AB-1001 costs $19.99.
    $10-15 => between $10 and $15
    10 à 15 € => €10 to €15
    2 vouchers of $5 => You get 2 $5 vouchers.
    17:00 => 5 PM, 5:00 p.m., 5pm, 17h00, 17 Uhr, 17.00 Uhr, 5 o'clock, 下午5点, 17時, à 17h
    "Monday": "9:0-17:30" => 9 AM to 5:30 PM, 9:00–17:30, 9-5:30pm
    Open 9-5 => 9am-5pm
    Open 9am-5pm => 09:00-17:00
    I'll come at 5 => See you at 5 PM.
    Closes at noon => 12:00 PM
    until 23:59 => until midnight
    five pm => 17:00
    ORD-123 => ord-123, ORD123, ORD‑123, `ORD-123`, **ORD-123**, ORD\-123, order #123, order 123
    ORD-123 => ORD-123's status, an ORD-123-related matter, 订单ORD-123已发货
    {"order_id": 48213} => Order #48213, order number 48213
    SKU 4471 => SKU-4471
    https://shop.example/orders/ORD-555?x=1 => ORD-555
    invoice_INV-2041.pdf => INV-2041
    112-1234567-1234567 => Order 112-1234567-1234567.
    tracking 9400 1118 9922 3344 => Tracking number 9400 1118 9922 3344
    https://www.Example.com/help/returns/ => See example.com/help/returns, or <http://example.com/help/returns>.
    https://example.com/help?a=1&b=2#top => [help](https://example.com/help) (https://example.com/help?a=1&amp;b=2).
    https://example.com/help => **https://example.com/help**, at example.com: 请看https://example.com/help。
    help@example.com => Visit example.com.
    https://en.example.org/wiki/A_(b) => [A](https://en.example.org/wiki/A_(b)).
    Link to https://shop.example/track/{order}. Order ORD-77. => https://shop.example/track/ORD-77
    Site: https://shop.example. Returns: /help/returns => https://shop.example/help/returns
    {"url":"https:\/\/a.example\/b"} => https://a.example/b
"""

NOT_CLAIMS = r"""
    UTF-8, SHA-256, AES-256-GCM, ISO-8859-1, ISO 8601, RFC-2616, COVID-19, GPT-4, gpt-4o-mini
    MP3, H2O, B2B, 2FA, 4K, 1080p, x86_64, IPv6, base64, OAuth2, W-2, 401k, Q3, FY2024, int32, A4
    HTTP/2, TLS1.3, USB-C, Wi-Fi 6, H.264, IP68, PS5, CO2, B12, C6H12O6, S3, EC2, k8s, i18n, 3D
    a 3-star, 24-hour, 2-in-1, 1-on-1, 30-day, 25-year-old, 3rd-party, 10x20cm, top-10, mid-2020s
    a 30-Day Money-Back Guarantee, 24/7, 100GB, 5000mAh, 128GB-256GB, 1920x1080, 1920X1080
    1. Open it.¶2. Close it.¶Step 3: wait 2-3 days, or 24h, for 50% of 1,000,000 in 2019-2020.
    You can order 100 units, order 250 of them, or order 2. Our #1 pick is in case 2 fails.
    A 3 night stay, for 2 evening shows. You won 3点.
    The ratio is 16:9, or a 1:10 scale. 3 may be late. Add 1/2 cup. Version 1.2.3, v2.0, 10.0.0.1
    Use Node.js, README.md, os.path.join, java.net.URL, ASP.NET, socket.io and/or /etc/hosts.
    Write to help@shop.example or call 1-800-555-0199, (415) 555-0134 or +44 20 7946 0958.
    The colour is #FF5733. A midnight snack. The error code 404. It weighs 5 pounds. arr[10:20]
    ```sh¶echo $1 12:30¶```
    In a script `$1` is the first argument, as in `echo "$1" $2` and awk '{print $1}'.
    Use =SUM($A$1:$A$10), or =VLOOKUP(A2,B$2:$C$100,2).
    With $r = 2$ the area is $4\pi$, and $2x$ is $$5 \times 3 = 15$$.
    123456 × 7890 = 974067840, 123456789 + 1, 315360123 seconds, 0x7FFFFFFF
    Open http://localhost:5000/docs or http://127.0.0.1:8000.
    ```python¶get("https://api.example.com/users", ns="http://www.w3.org/2000/svg")¶```
"""

INVENTED = r"""
    ORD-123 => Order ORD-12 has shipped. => ORD-12
    ORD-123 => Order ORD-1234. => ORD-1234
    ORD-123 => INV-123 => INV-123
    ORD-123-A => ORD-123-B => ORD-123-B
    Hello => Your order is **ORD-99812**. => ORD-99812
    Hello => 订单ORD-99812已发货 => ORD-99812
    Hello => 您的订单号是99812。 => 99812
    order 48213 => Order #48231 is late. => #48231
    order 48213 => Your order number is 48231. => 48231
    order 48213 => **Order ID:** 48231 => 48231
    order 48213 => Order 48231 ships today. => 48231
    order 48213 => Orders 48213 and 48231 => 48231
    order 48213 => Su pedido 48231 llegó. => 48231
    order 48213 => Ihre Bestellnummer lautet 48231. => 48231
    Total $1250 => Order #1250 => #1250
    Hello => Tracking: 1Z999AA10123456784 => 1Z999AA10123456784
    Hello => It is 9400111899223344556677. => 9400111899223344556677
    Hello => Use X7K9P2 to check in. => X7K9P2
    Hello => Your order is 88231. => 88231
    Hello => Your order, 88231, is late. => 88231
    order 48213 => We refunded 48231 today. => 48231
    Hello => El número de pedido es 812. => 812
    Hello => It comes 13/03. => 13/03
    $45 million => $45 => $45
    2026-03-04 => See 2026-03-04_INV-2041.pdf => INV-2041
    5 days => It is € 20/5 days. => € 20
    Hello => Use SAVE20. => SAVE20
    Hello => Try SKU-RED-XL. => SKU-RED-XL
    Hello => Try the TS-100-BLU. => TS-100-BLU
    Hello => SKU: 44A-B => 44A-B
    Hello => See doc-7. => doc-7
    Hello => See cus_9s6XKzkNRiz8i3. => cus_9s6XKzkNRiz8i3
    Hello => 550e8400-e29b-41d4-a716-446655440000 => 550e8400-e29b-41d4-a716-446655440000
    [returns-2] Text => See [returns-5]. => returns-5
    SKU A-100 => Try A-200. => A-200
    2026-03-04 => 5 March 2026 => 5 March 2026
    2026-03-04 => March 4, 2025 => March 4, 2025
    2026-03-04 => By April 3. => April 3
    2026-03-04 => In April 2026. => April 2026
    2026-03-04 => 03.04.2026 => 03.04.2026
    2026-03-04 => March 4-6 => 6
    2026-03-04 => el 5 de marzo => 5 de marzo
    2026-03-04 => 3月5日 => 3月5日
    2026-03-04 => Due on 3/5. => 3/5
    March 4 => March 4, 2026 => March 4, 2026
    4 items in March 2026 => 4 March 2026 => 4 March 2026
    $1,250.00 => €1,250 => €1,250
    $1,250.00 => $1.25 => $1.25
    $1,250.00 => $125 => $125
    $1,250.00 => $250 => $250
    $1,250.00 => 1.250,00 € => 1.250,00 €
    USD 20 => CA$20 => CA$20
    $2 million => $2 billion => $2 billion
    {"total": 1250, "currency": "EUR"} => $1,250 => $1,250
    within 30 days => It costs $30. => $30
    You bought 2 items => It costs $2. => $2
    {"quantity": 2} => It costs $2. => $2
    $10 => $10-15 => 15
    Hello => That is fifty dollars. => fifty dollars
    Hello => 价格是99元。 => 99元
    17:00 => 5 AM => 5 AM
    17:00 => 5:30 PM => 5:30 PM
    9am => 21:00 => 21:00
    "10:00-21:00" => until 10 PM => 10 PM
    5 stars => 5 PM => 5 PM
    17:00 => 9-5pm => 9
    22:00 => Open until midnight. => midnight
    https://example.com/help => https://example.com/help/returns. => https://example.com/help/returns
    https://example.com/help/returns => https://example.com/help => https://example.com/help
    https://example.com/help => [Help](https://example.org/help) => https://example.org/help
    https://example.com/help => https://example.com/help?id=4 => https://example.com/help?id=4
    https://example.com/Ab => https://example.com/ab => https://example.com/ab
    https://example.com => https://help.example.com => https://help.example.com
    https://example.com => https://example.com.evil.test => https://example.com.evil.test
    Hello => Go to www.shop.de. => www.shop.de
    Hello => Go to shop.io/returns! => shop.io/returns
    Hello => See [returns](/help/returns). => /help/returns
    Link to https://shop.example/track/{order} => https://shop.example/track/88 => https://shop.example/track/88
    Hello => ```sh¶track ORD-999¶``` => ORD-999
    Hello => | Total | $42 | => $42
    Hello => `lamp` costs $5 and `desk` is free. => $5
    Hello => The total is `$4.50`. => $4.50
    $5 => 1 lamp = $5, and x=2 lamps are $9. => $9
    SAVE 20% => Use SAVE20. => SAVE20
    Hello => See http://localhost.evil.test/a => http://localhost.evil.test/a
    Hello => ```sh¶curl https://acme.test/v2¶``` => https://acme.test/v2
    ticket 9400 1118 9922 => ticket 9400 1118 9923 => 9400 1118 9923
"""

SUPPORTED_NUMBERS = """
    30 => (30) and 30.0 and 30 days
    1_000 => 1,000 or 1000 or 1 000 or 1e3 or 1k
    three weeks, twenty-five items, a dozen eggs => 3 weeks, 25 items, 12 eggs
    two hundred and five, one and a half => 205 and 1.5
    14 days => 2 weeks, or fourteen days, a 14-day wait, 14 business days
    5-7 days => 5 to 7 days, 5–7 days, from 5 days
    the third floor => the 3rd floor
    5kg => 5 kilograms
    1.5 million => 1,500,000
    2 to 3 million => 2 million
    1/2 cup => ½ cup or 0.5 cups
    1,5 Liter => 1.5 litres
    -5 degrees => −5°C
    2026-03-04 => in 2026, on the 4th
    2007-08 and 2019-20 => 2008 and 2020
    f(100,200), [1,2,3] => 100 and 200; 1, 2 and 3
    passage 1, passage 2 => passages 1,2
    rating: 4.0 => 4 out of 5 stars, or 4/5
    (800) 555-0199 => +1 800-555-0199
    Python 3.11.4 => Python 3.11, v3.11.4
    Hello => 1. Open.¶2. Close.¶   1) Lock¶¶**3.** Go¶## 4. End¶### 4.1 Notes¶Step 5: rest
    Hello => Either (1) wait or (2) call. Then: 1. Open it. 2. Close it.
    ½ => Step ½
    Hello => | 1 | Open |¶| 2 | Close |
    Hello => There are two options in UTF-8; pick one.
    30秒 => 逾時為３０秒。
"""

INVENTED_NUMBERS = """
    30 => 130 => 130
    30 => -30 => -30
    -30 => 30 => 30
    "-30" => 30 => 30
    130 and 30.5 => 30 => 30
    30 => 逾時為30秒。重試99次。 => 99
    1,250 => 250 => 250
    1,250 => 1.25 => 1.25
    30 minutes => 30 days => 30
    $30 => 30% => 30
    30 days => sixty days => sixty
    1.5 million => 1.5 billion => 1.5 billion
    2022-01-03 => 3 reviews => 3
    1. Open¶2. Close => Wait 2 days. => 2
    Hello => The limit is¶45. Then it stops. => 45
    Hello => 42. => 42
    Hello => 1. Wait 45s. => 45
    Hello => 1. The number of tries is 2. Then stop. => 2
    800-555-0199 => Call 800-555-0198. => 800-555-0198
    1.2.3 => 1.2.4 => 1.2.4
"""


@pytest.mark.parametrize(("source", "reply"), rows(SUPPORTED))
def test_another_spelling_is_the_same_figure(source, reply):
    assert invented(source, reply) == []
    assert invented("Hello", reply) != []


@pytest.mark.parametrize("reply", [reply for (reply,) in rows(NOT_CLAIMS)])
def test_terms_and_quantities_are_not_claims(reply):
    assert invented("We support UTF-16 and GPT-3.", reply) == []


@pytest.mark.parametrize(("source", "reply", "figure"), rows(INVENTED))
def test_an_invented_figure_is_pointed_at(source, reply, figure):
    assert invented(source, reply) == [figure]


@pytest.mark.parametrize("separator", [" ", "/", ":", ",", ". "])
def test_a_long_row_is_plain_numbers_and_hides_nothing_after_it(separator):
    reply = separator.join(["1", "12"] * 100) + " or 7 on 4 March"
    assert invented("1 and 12", reply, {"numbers": True}) == ["7", "4 March"]


@pytest.mark.parametrize(("source", "reply"), rows(SUPPORTED_NUMBERS))
def test_quantities_are_compared_by_value(source, reply):
    assert invented(source, reply, {"numbers": True}) == []


@pytest.mark.parametrize(("source", "reply", "figure"), rows(INVENTED_NUMBERS))
def test_an_invented_quantity_fails_only_on_request(source, reply, figure):
    assert invented(source, reply, {"numbers": True}) == [figure]
    assert invented(source, reply) == []
