{{ config(materialized='incremental', incremental_strategy='insert_overwrite', partition_by='part') }}
SELECT id, name, part FROM {{ ref('base') }}
