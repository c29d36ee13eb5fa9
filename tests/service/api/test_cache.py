"""The cache of worklist pages."""

from itertools import count

from support.serving.service import create_image

from wetread.service.api.cache import ResponseCache
from wetread.service.storage.store import Store


def test_response_cache_is_invalidated_by_any_commit(store):
    cache, counter = ResponseCache(store.database), count()

    def get_body(key="page"):
        return cache.get_body(key, lambda: next(counter))

    assert [get_body(), get_body("other page"), get_body()] == [0, 1, 0]
    store.claim_studies(9)  # the idle worker's transaction, which changes nothing
    assert get_body() == 0
    store.add_files([("a", create_image("1.1"))])
    assert get_body() == 2
    with Store(store.directory, exclusive=False) as second_store:
        second_store.delete_study("1.1")
    assert get_body() == 3
