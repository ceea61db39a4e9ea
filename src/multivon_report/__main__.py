from multivon_report.cli.main import main

raise SystemExit(main())
