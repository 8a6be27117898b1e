{{ config(materialized='view') }}
SELECT * FROM {{ ref('base') }} WHERE id != 3
