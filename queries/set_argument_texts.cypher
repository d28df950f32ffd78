// What are these arguments called, now that a secret in their names is known?
// Scans: nothing, as it seeks by id.
UNWIND $rows AS row
MATCH (n)
WHERE id(n) = coalesce(row.node, 0)
WITH n, row
WHERE n.key = row.key
MATCH (n)<-[link:ARG_CONTAINS]-()
WHERE id(link) = coalesce(row.link, 0)
SET link += row.props
