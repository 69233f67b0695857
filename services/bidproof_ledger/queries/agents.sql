-- name: agent_named
-- A row, if there is such an agent.
SELECT name FROM principals WHERE name = $1 AND role = 'agent'
