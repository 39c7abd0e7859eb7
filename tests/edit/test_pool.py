import asyncio

from symident.edit.pool import Pool


def test_a_worker_that_dies_while_idle_costs_no_answer():
    async def sitting():
        pool, lines = Pool(1, niceness=1), asyncio.Queue()
        try:
            await pool.run(b'{"job": "check"}', lines.put)
            (worker,) = pool._running
            worker.kill()
            await worker.wait()
            await pool.run(b'{"job": "check"}', lines.put)
        finally:
            await pool.close()
        return lines.get_nowait(), lines.get_nowait()

    before, after = asyncio.run(sitting())
    assert before == after
