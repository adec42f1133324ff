import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import luhn

from stilltrue.text.secrets import without_secrets

SEED = "legal winner thank year wave sausage worth useful legal winner thank yellow"
# Put together here, so that no scanner takes this file for a leak.
HEX = "0a1b2c3d" * 4
SECRETS = [
    ("my amex is {}", "3782 822463 10005"),
    ("card {} exp 04/29", "4111.1111.1111.1111"),
    ("use {} 12 29", "4111 11 11 1111 1111"),
    ("Send it to {} please", "GB82 WEST 1234 5698 7654 32"),
    ("refund goes to {} thanks", "de89370400440532013000"),
    ("My passport number is {}.", "X4821937"),
    ("passport no. {}, expires soon", "533380006"),
    ("NI number {}", "QQ 12 34 56 C"),
    ("my social is {}", "078 05 1120"),
    ("My NHS number is {}", "943 476 5919"),
    ("Driver's license: {}", "D123-4567-8901"),
    ("sort code 20-45-77, account {}", "31926819"),
    ("My Aadhaar is {}", "2341 2341 2346"),
    ("My PAN is {}", "ABCPD1234E"),
    ("The code to get into my building is {}.", "4471#"),
    ("Our front door code is {}", "1984"),
    ("The combination for my bike lock is {}", "12-34-56"),
    ("key safe by the porch, {}", "2291"),
    ("The safe opens with {}.", "88-14-02"),
    ("My PIN is {}.", "2019"),
    ("{} is my debit pin", "7731"),
    ("The alarm at my mum's is {}", "4729"),
    ("Wire it to acct {} at Barclays", "00123456"),
    ("I use {} for everything", "Fluffy2019!"),
    ("cvv {}", "737"),
    ("The bank texted a verification code, it's {}", "482 913"),
    ("PGPASSWORD={} psql -h db", "swordfish"),
    ('{{"dbPassword": "{}"}}', "open sesame"),
    ("export STRIPE_SECRET_KEY={}", "abcdefgh"),
    ("SMTP_PASS: {}", "marmalade"),
    ("curl -u admin:{} localhost/api", "letmein"),
    ("mysql -u root -p{} shop", "tigerlily"),
    ("redis-cli -h cache -a {}", "foobared"),
    ("deploy --token {}", "quiteSecret"),
    ("Authorization: Basic {}", "YWxhZGRpbjpvcGVu"),
    ("CREATE USER bo IDENTIFIED BY '{}';", "plumtree"),
    ("My seed phrase:\n{}", SEED),
    ("is this valid\n{}", SEED.replace(" ", "\n")),
    ("here's the wifi password:\n\n{}", "purple monkey dishwasher"),
    ("the wifi is {}", "Sunflower88"),
    ("log in with admin / {}", "hunter2"),
    ("My mother's maiden name is {}.", "Okonkwo"),
    ("bot is {}", "110201543:" + "AAHdqTcvCH1vGWJx-fSeofSAs0K5PALDsaw"),
    ("mailchimp gave me {}", HEX + "-us12"),
    ("twilio {}", "SK" + HEX),
    ("I keep bees. <private>{}</private> Any tips?", "I owe Tom money"),
    ("<private>a <private>b</private> {}</private>", "and Tom knows"),
    ("I keep bees.\n<private> {}", "I owe Tom money"),
]
ORDINARY = [
    "I still have a pin in my ankle.",
    "I still have a pin in my ankle from a crash in 2019.",
    "The pin is loose on my brooch.",
    "We pin numpy to 1.26.4.",
    "The LED is on pin 13.",
    "I changed my password in 2023.",
    "My password is hard to remember.",
    "I've used 1Password since 2018.",
    "Our login is handled by Auth0.",
    "The login page is at app2.example.com.",
    "My passport expires in March 2031.",
    "My passport expires on 2031-04-02.",
    "The building is 1200 years old.",
    "My zip code is 90210.",
    "The building code changed in 2021.",
    "It fails with error code 5023.",
    "My wifi router is an AX3000.",
    "The secret is lots of butter.",
    "The key is consistency.",
    "The model takes 128000 tokens.",
    "max_tokens=4096",
    "docker run -u 1000:1000 app",
    "The commit is 9fceb02d0ae598e95dc970b74767f19372d61af8.",
    "The ISBN is 978-0-306-40615-7.",
    "Call me on +44 7700 900123.",
    "I have 12000 followers on social media.",
    "How do <private> tags work?",
]


@pytest.mark.parametrize(("frame", "secret"), SECRETS)
def test_a_secret_is_masked(frame, secret):
    text = frame.format(secret)
    start = text.index(secret)
    assert not any(map(str.isalnum, without_secrets(text)[start : start + len(secret)]))


@pytest.mark.parametrize("text", ORDINARY)
def test_a_look_alike_is_left(text):
    assert without_secrets(text) == text


@given(
    st.from_regex(r"[3-6][0-9]{13,14}", fullmatch=True), st.integers(2, 6), st.sampled_from(" -.")
)
def test_a_card_is_found_in_any_grouping(digits, size, gap):
    digits += luhn.calc_check_digit(digits)
    card = gap.join(digits[at : at + size] for at in range(0, len(digits), size))
    assert not any(map(str.isdigit, without_secrets(f"charge it to {card} please")))


def test_plain_words_load_no_library():
    program = """import sys
from stilltrue.text.secrets import secret_spans
secret_spans("I live in Leeds, and my PIN is 4821.")
assert not {"stdnum", "detect_secrets", "mnemonic"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", program], check=True)
