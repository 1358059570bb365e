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
          - {section: Basics, contents: 4_internals/1_basics/*}
          - {section: Rows, contents: 4_internals/2_rows/*}
          - {section: Fairness, contents: 4_internals/3_fairness/*}
          - {section: Manifold, contents: 4_internals/4_manifold/*}
          - {section: Estimators, contents: 4_internals/5_estimators/*}
          - {section: Reports, contents: 4_internals/6_reports/*}
          - {section: Tables, contents: 4_internals/7_tables/*}
          - {section: Command line, contents: 4_internals/8_cli/*}
      - api.ipynb
      - contributing.ipynb
