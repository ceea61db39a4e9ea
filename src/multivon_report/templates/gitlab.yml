include:
  <template>
    inputs:
      <inputs>
