project:
  type: website
  output-dir: _docs

format:
  html:
    grid: {body-width: 900px, margin-width: 200px}
    toc: true
    html-math-method: mathml  # browsers draw it themselves, so the site needs no network
    css: styles.css

website:
  title: mbfpca
  page-navigation: true
  sidebar:
    style: docked
    search: true
    collapse-level: 1
    contents:
      - {text: Overview, href: index.ipynb}
      - {section: 1. The method, contents: 1_method/*}
      - {section: 2. Guides, contents: 2_guides/*}
      - {section: 3. The paper, contents: 3_paper/*}
      - section: 4. Internals
        contents:
          - {section: Basics, contents: 4_internals/01_basics/*}
          - {section: Rows, contents: 4_internals/02_rows/*}
          - {section: Fairness, contents: 4_internals/03_fairness/*}
          - {section: Manifold, contents: 4_internals/04_manifold/*}
          - {section: Probes, contents: 4_internals/05_probes/*}
          - {section: Estimators, contents: 4_internals/06_estimators/*}
          - {section: Auditing, contents: 4_internals/07_auditing/*}
          - {section: Tables, contents: 4_internals/08_tables/*}
          - {section: Reports, contents: 4_internals/09_reports/*}
          - {section: Command line, contents: 4_internals/10_cli/*}
      - api.ipynb
      - contributing.ipynb
