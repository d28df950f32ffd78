// Which edges did a decision's influence network have, and which were cut?
UNWIND $rows AS row
MATCH (a:Proxy {key: row.from})
WITH a, row
MATCH (b:Proxy {key: row.to})
MERGE (a)-[f:FLOW]->(b)
SET f.position = row.position, f.kind = row.kind, f.cap = row.cap, f.cut = row.cut, f.hop = row.hop
