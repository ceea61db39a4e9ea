interactions:
- request:
    body: null
    headers:
      Accept:
      - '*/*'
      Accept-Encoding:
      - gzip, deflate
      Connection:
      - keep-alive
      Content-type:
      - application/json
      User-Agent:
      - multivon-report/0.2.0
    method: GET
    uri: http://127.0.0.1:18080/api/v4/projects/5/merge_requests/1/notes?per_page=100
  response:
    body:
      string: '[]'
    headers:
      Content-Length:
      - '2'
      Content-Type:
      - application/json
    status:
      code: 200
      message: OK
- request:
    body: '{"body": "<!-- multivon-report suite=abc run=100 -->\n## multivon-report
      \u2014 \ud83d\uded1 NEEDS_REWORK\n\n`pii` regressed, caf\u00e9.\n\nPass rate
      **\u2014** \u00b7 Cost **`unknown`** \u00b7 Cases **0** \u00b7 Runs/case **0**
      \u00b7 \u0394 vs baseline **\u2014** \u00b7 Cost \u0394 **unknown**\n\n`shop`
      \u00b7 baseline `main`.\n\n**Next:** Mend what the rules name, and run the job
      again.\n"}'
    headers:
      Accept:
      - '*/*'
      Accept-Encoding:
      - gzip, deflate
      Connection:
      - keep-alive
      Content-Length:
      - '396'
      Content-type:
      - application/json
      User-Agent:
      - multivon-report/0.2.0
    method: POST
    uri: http://127.0.0.1:18080/api/v4/projects/5/merge_requests/1/notes
  response:
    body:
      string: '{"error": "insufficient_scope"}'
    headers:
      Content-Length:
      - '31'
      Content-Type:
      - application/json
    status:
      code: 403
      message: Forbidden
version: 1
