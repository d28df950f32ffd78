// Which hops came straight from their source?
UNWIND $rows AS row
MATCH (a:Hop {key: row.from.key})
MERGE (b:Source {key: row.to.key, uid: row.to.uid, id: row.to.id})
MERGE (a)-[:CAME_FROM]->(b)
