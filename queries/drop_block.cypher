// Which blocks were revoked?
UNWIND $rows AS row
MATCH (n:Block {key: row.key})
DELETE n
