// By which files, calls and processes did a secret get from its source to these hops?
// A hop has one predecessor, so there is one path. It is whole if it gets back to the source within 1,000 steps.
UNWIND $keys AS key
MATCH (last:Hop {key: key})
WITH last
MATCH way = (last)-[:CAME_FROM*0..1000]->(first)
WHERE first:Source OR outdegree(first, 'CAME_FROM') = 0 OR length(way) = 1000
RETURN last.id AS last, first:Source AS whole, [hop IN nodes(way) WHERE hop:Hop AND hop.kind IS NOT NULL | properties(hop)] AS hops
