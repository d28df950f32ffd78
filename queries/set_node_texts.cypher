// What do these nodes say, now that a secret in them is known?
// Scans: nothing, as it seeks by id. Ids are reused, so it checks that the node is still the same.
UNWIND $rows AS row
MATCH (n)
WHERE id(n) = coalesce(row.node, 0)
WITH n, row
WHERE n.key = row.key
SET n += row.props
