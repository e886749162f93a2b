import bz2
import gzip
import hashlib
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ecc
from ecc.data.pictures import archives
from ecc.data.pictures.archives import download
from ecc.data.pictures.named import shrink_mnist
from ecc.data.splits import deal_folds, draw_per_class, hold_out


def usps_file(rows):
    return bz2.compress("".join(f"{i % 10 + 1} {i % 256 + 1}:-0.123\n" for i in range(rows)).encode())


FILES = {"/usps.bz2": usps_file(7291), "/usps.t.bz2": usps_file(2007), "/page": b"<html>Not found</html>"}
GOOD = hashlib.md5(FILES["/usps.bz2"]).hexdigest()


@pytest.fixture(scope="module")
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/missing":
                return self.send_error(404)
            content = FILES.get(self.path, FILES["/usps.bz2"])
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content if self.path in FILES else content[:100])
            time.sleep(self.path == "/silent")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.fixture(autouse=True)
def _no_proxy_and_an_empty_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("ECC_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def mirrored(server, monkeypatch):
    from torchvision.datasets import USPS

    for part, name in (("train", "usps.bz2"), ("test", "usps.t.bz2")):
        monkeypatch.setitem(
            USPS.split_list, part, [f"{server}/{name}", name, hashlib.md5(FILES[f"/{name}"]).hexdigest()]
        )


@pytest.mark.parametrize(
    ("path", "cause"), [("cut", "Incomplete"), ("page", "MD5 hash"), ("missing", "Not Found"), ("silent", "timed out")]
)
def test_a_bad_download_says_where_to_put_the_file_and_leaves_nothing(server, tmp_path, path, cause):
    with pytest.raises(ecc.EccError, match=f"usps.bz2.*{cause}.*Put a good copy in {tmp_path}"):
        download([f"{server}/{path}"], GOOD, tmp_path / "usps.bz2", timeout=0.2)
    assert not list(tmp_path.iterdir())


def test_a_download_that_outlasts_its_deadline_is_given_up(server, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "DEADLINE", 0)
    with pytest.raises(ecc.EccError, match="timed out"):
        download([f"{server}/usps.bz2"], GOOD, tmp_path / "usps.bz2")
    assert not list(tmp_path.iterdir())


def test_the_next_mirror_is_tried(server, tmp_path):
    tmp_path.chmod(0o755)
    download([f"{server}/page", f"{server}/usps.bz2"], GOOD, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == FILES["/usps.bz2"]
    assert (tmp_path / "file").stat().st_mode & 0o777 == tmp_path.stat().st_mode & 0o666


def test_usps_is_downloaded_read_as_floats_and_parsed_only_once(mirrored, tmp_path, monkeypatch):
    data = ecc.data.usps(tmp_path, range=(-1, 1), val=0)
    assert (data.train.x[1, 1], data.train.y[1], len(data.test)) == (np.float32(-0.123), 1, 2007)
    monkeypatch.setattr(archives, "_parse_usps", None)
    assert ecc.data.usps(tmp_path, val=0).train.x[1, :2] == pytest.approx([0.5, 0.4385])


def test_a_read_only_root_sends_the_download_to_the_cache(mirrored, tmp_path):
    tmp_path.chmod(0o555)
    assert len(ecc.data.usps(tmp_path).test) == 2007
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "content", [FILES["/usps.bz2"][:200], FILES["/page"], usps_file(100), b""], ids=["cut", "page", "short", "empty"]
)
def test_a_damaged_local_file_is_named(tmp_path, content):
    (tmp_path / "usps.bz2").write_bytes(content)
    with pytest.raises(ecc.EccError, match=f"usps.bz2 is damaged.*Put a good copy in {tmp_path}"):
        ecc.data.usps(tmp_path)


def test_idx_files_are_read_packed_or_not(tmp_path):
    folder = tmp_path / "FashionMNIST" / "raw"
    folder.mkdir(parents=True)
    images = np.random.RandomState(0).randint(256, size=(10_000, 28, 28), dtype=np.uint8)
    (folder / "t10k-images-idx3-ubyte").write_bytes(struct.pack(">4I", 2051, 10_000, 28, 28) + images.tobytes())
    (folder / "t10k-labels-idx1-ubyte.gz").write_bytes(
        gzip.compress(struct.pack(">2I", 2049, 10_000) + bytes([7]) * 10_000)
    )
    x, y = archives.read_mnist(tmp_path, "test", "FashionMNIST")
    np.testing.assert_array_equal(x, images)
    assert set(y) == {7}


def test_nist16_averages_the_central_box():
    images = np.random.RandomState(0).randint(256, size=(2, 28, 28))
    fine = images[:, 4:24, 4:24].repeat(4, axis=1).repeat(4, axis=2)
    np.testing.assert_allclose(shrink_mnist(images), fine.reshape(2, 16, 5, 16, 5).mean(axis=(2, 4)), rtol=1e-6)


labels = st.lists(st.integers(0, 4), min_size=10, max_size=200).map(np.array)


@given(y=labels, share=st.floats(0.05, 0.6), seed=st.integers(0, 99))
def test_holding_out_is_stratified_and_loses_no_class(y, share, seed):
    held = hold_out(y, share, seed)
    assert set(y[~held]) == set(y)
    assert (np.abs(np.bincount(y[held], minlength=5) - share * np.bincount(y, minlength=5)) <= 1).all()


@given(y=labels, seed=st.integers(0, 99))
def test_a_group_is_never_divided(y, seed):
    groups = np.arange(len(y)) % 7
    for sides in (hold_out(y, 0.3, seed, groups), deal_folds(y, 3, seed, groups)):
        assert all(len(set(sides[groups == group])) == 1 for group in range(7))


def test_the_seed_draws_the_subset_but_not_the_split(digits):
    small, large, other = (draw_per_class(digits.train, n, seed) for n, seed in ((5, 0), (20, 0), (5, 1)))
    assert set(small.index) < set(large.index)
    assert set(small.index) != set(other.index)
    assert np.bincount(large.y).tolist() == [20] * 10
    assert ecc.data.digits(per_class=5, range=(-1, 1)).split == digits.split != ecc.data.digits(seed=1).split
