{{ config(materialized='table') }}
SELECT id, CAST(id % 2 + {{ var('run') }} AS INT) AS part, 'run {{ var("run") }}' AS name
FROM range({{ var('run') }}, {{ var('run') }} + 4)
