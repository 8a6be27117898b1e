{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id') }}
SELECT * FROM {{ ref('filtered') }}
