password: ENC[AES256_GCM,data:mLWcRKk7uYSLqqXtHIc=,iv:gyCxml4lX7rK31S8QO+6UaJYhm9Y6SCSha5ztctn+sc=,tag:ezxCeiF3DC/Vy7xsSsV+5g==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAxYVJMd3ZNUXJKU1dRRnNj
            aUIvRTBNeXh0M3JXdzZTS28rUFo0RTBGcFdNCkhTbjlGRXp0NUJOajhIWEZxWjha
            U25GL0F4dG1iSXQwcituQUplUnRUcEUKLS0tIDRZNTV0a0dFY1ZVamk1Q1NIeGxq
            YU1hcklmaU5Pazk5aXVHZmlxWEtaZmcKXWC04YqjBwIepBXFgt7V72br0UIh2twf
            nN3DIDlNvFFBEwJq+813oUdWn+l/eeMQzfJ4AUmLLCymHRkQFbRQ9g==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1nhav6r30zqxjacsxpvnkcqejv9uqmx2jny3h43j4any34mmnc5vs3n9qg9
    lastmodified: "2026-12-25T10:29:07Z"
    mac: ENC[AES256_GCM,data:Q61BPvBfUO1+WG4eIZlBYSo/qXVjr4zcC0q/ARN3DCmKZcLP5QXUI9SJSSYNEzrJ28FbIH6e6LKb9vS828uTU8vMSlopEMY3m7GH9DPnQOqqL7F2YLrNgRyTH287YA0Eh92n3GPPhFuj9irg45gNEjSUdf/eogMfXu2UVTKoljo=,iv:nh8Kx/a0lvU2N+BV4qk4fuOlFxGYa+bq91TnnIrc0ng=,tag:oLrv2sbUAdz9hdiXgp1SYg==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
