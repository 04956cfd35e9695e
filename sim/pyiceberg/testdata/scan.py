"""For each line of JSON that asks for a scan, writes its rows to an Arrow file, and prints its files' count and its snapshot."""

import json
import os
import sys

import pyarrow as pa
from pyiceberg.table import StaticTable

# With these given, the client looks for nothing elsewhere.
S3 = {
    "s3.endpoint": os.environ["AWS_ENDPOINT_URL"],
    "s3.region": os.environ["AWS_REGION"],
    "s3.access-key-id": os.environ["AWS_ACCESS_KEY_ID"],
    "s3.secret-access-key": os.environ["AWS_SECRET_ACCESS_KEY"],
}

for line in sys.stdin:
    request = json.loads(line)
    table = StaticTable.from_metadata(request["Location"], S3)
    scan = table.scan(row_filter=request["Filter"] or "true", snapshot_id=request["Snapshot"] or None)
    files = len(list(scan.plan_files()))
    # to_arrow cannot make an empty table that has a UUID inside a struct.
    rows = scan.to_arrow().sort_by("_leat_seq") if files else pa.Table.from_batches([], scan.projection().as_arrow())
    with pa.ipc.new_stream(request["Output"], rows.schema) as output:
        output.write_table(rows)
    print(files, scan.snapshot().snapshot_id, flush=True)
