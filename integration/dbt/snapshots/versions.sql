{% snapshot versions %}
{{ config(target_schema=var('namespace'), unique_key='id', strategy='check', check_cols=['name']) }}
SELECT * FROM {{ ref('base') }}
{% endsnapshot %}
