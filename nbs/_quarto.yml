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
      - 00_datasets.ipynb
      - {section: 1. Fairness, contents: 1_fairness/*}
      - {section: 2. Manifold, contents: 2_manifold/*}
      - {section: 3. Estimators, contents: 3_estimators/*}
      - {section: 4. Reports, contents: 4_reports/*}
      - {section: 5. Experiments, contents: 5_experiments/*}
      - {section: 6. Guides, contents: 6_guides/*}
      - api.ipynb
      - contributing.ipynb
