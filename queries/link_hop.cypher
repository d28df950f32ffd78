// From which hop did each hop come?
UNWIND $rows AS row
MATCH (a:Hop {key: row.from.key})
MERGE (b:Hop {key: row.to.key, uid: row.to.uid, id: row.to.id})
MERGE (a)-[:CAME_FROM]->(b)
